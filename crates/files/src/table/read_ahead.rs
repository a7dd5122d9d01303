//! Runs a reader on a thread of its own, so that unpacking a file overlaps parsing it.

use std::{
    io::{self, BufRead, Cursor, Read},
    sync::mpsc::{Receiver, sync_channel},
};

const CHUNK_BYTES: u64 = 64 * 1024;
const CHUNKS_AHEAD: usize = 8;

pub(crate) struct ReadAhead {
    chunks: Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
}

impl ReadAhead {
    /// The thread ends with the source, at its first error, or when this is dropped.
    pub fn new(mut source: impl Read + Send + 'static) -> io::Result<ReadAhead> {
        let (sender, chunks) = sync_channel(CHUNKS_AHEAD);
        std::thread::Builder::new().spawn(move || {
            loop {
                let mut chunk = Vec::with_capacity(CHUNK_BYTES as usize);
                let read = source.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk);
                // What came before an error is delivered first, so that the error is reported at its own line.
                let is_wanted = chunk.is_empty() || sender.send(Ok(chunk)).is_ok();
                match read {
                    Ok(1..) if is_wanted => {}
                    Ok(_) => return,
                    Err(error) => {
                        // If the reader has gone, nobody is left to tell.
                        let _ = sender.send(Err(error));
                        return;
                    }
                }
            }
        })?;
        Ok(ReadAhead { chunks, current: Cursor::default() })
    }
}

impl BufRead for ReadAhead {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.current.fill_buf()?.is_empty() {
            self.current = Cursor::new(self.chunks.recv().unwrap_or(Ok(Vec::new()))?);
        }
        self.current.fill_buf()
    }

    fn consume(&mut self, amount: usize) {
        self.current.consume(amount);
    }
}

impl Read for ReadAhead {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.current.read(buffer)
    }
}
