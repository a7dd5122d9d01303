fn main() {
    // The migrations are compiled in, and cargo would not notice a new file.
    println!("cargo:rerun-if-changed=migrations");
}
