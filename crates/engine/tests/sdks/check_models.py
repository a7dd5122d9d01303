"""Checks model requests against the official SDKs' types, then sends them with the SDK and has it parse each reply.

Reads a list of {"wire", "url", "key", "requests"}. For each it prints {"faults", "calls"}: what did not fit, and the
tools that each reply called.
"""

import collections.abc
import json
import sys
import types
import typing

import anthropic
import ollama
import openai
import typing_extensions
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming

# Other providers' additions to Chat Completions. OpenAI's types have none of them.
ADDITIONS = {"reasoning", "reasoning_content", "reasoning_details", "extra_content"}
OPENROUTER_ADDITIONS = {"cache_control"}


def faults(value, expected, place, ignored):
    """Why `value` is not of the type. Pydantic would skip an Iterable's items, and let unknown keys through."""
    origin = typing_extensions.get_origin(expected)
    arguments = typing_extensions.get_args(expected)
    if origin in (typing_extensions.Required, typing_extensions.NotRequired, typing.Annotated):
        return faults(value, arguments[0], place, ignored)
    if origin in (typing.Union, types.UnionType):
        return min((faults(value, choice, place, ignored) for choice in arguments), key=len)
    if typing_extensions.is_typeddict(expected) and isinstance(value, dict):
        return object_faults(value, expected, place, ignored)
    if origin in (list, collections.abc.Iterable, collections.abc.Sequence) and isinstance(value, list):
        found = (faults(item, arguments[0], f"{place}[{index}]", ignored) for index, item in enumerate(value))
        return [fault for of_item in found for fault in of_item]
    if origin in (typing.Literal, typing_extensions.Literal):
        fits = value in arguments
    elif origin is dict:
        fits = isinstance(value, dict)
    else:
        fits = expected is object or (expected in (str, int, float, bool, type(None)) and type(value) is expected)
    return [] if fits else [f"{place} is not {expected}"]


def object_faults(value, expected, place, ignored):
    fields = typing_extensions.get_type_hints(expected, include_extras=True)
    required = [key for key, hint in fields.items() if typing_extensions.get_origin(hint) is typing_extensions.Required]
    found = [f"{place}.{key} is missing" for key in required if key not in value]
    for key, member in value.items():
        if key in fields:
            found += faults(member, fields[key], f"{place}.{key}", ignored)
        elif key not in ignored:
            found.append(f"{place}.{key} is unknown")
    return found


def through_responses(url, key, request):
    client = openai.OpenAI(base_url=url, api_key=key, _strict_response_validation=True)
    return [item.name for item in client.responses.create(**request).output if item.type == "function_call"]


def through_chat(url, key, request):
    client = openai.OpenAI(base_url=url, api_key=key, _strict_response_validation=True)
    additions = {name: request.pop(name) for name in OPENROUTER_ADDITIONS & request.keys()}
    reply = client.chat.completions.create(**request, extra_body=additions)
    return [call.function.name for call in reply.choices[0].message.tool_calls or []]


def through_messages(url, key, request):
    client = anthropic.Anthropic(base_url=url.removesuffix("/v1"), api_key=key, _strict_response_validation=True)
    return [block.name for block in client.messages.create(**request).content if block.type == "tool_use"]


def through_ollama(url, _key, request):
    """Its SDK has models for the request and the reply, but cannot send `truncate`."""
    ollama._types.ChatRequest.model_validate(request)
    for message in request["messages"]:
        ollama.Message.model_validate(message)
    reply = ollama.Client(url)._request(ollama.ChatResponse, "POST", "/api/chat", json=request)
    return [call.function.name for call in reply.message.tool_calls or []]


def check(given):
    request_type, send, ignored = {
        "Responses": (ResponseCreateParamsNonStreaming, through_responses, set()),
        "Anthropic": (MessageCreateParamsNonStreaming, through_messages, set()),
        "Ollama": (object, through_ollama, set()),
        "OpenRouter": (CompletionCreateParamsNonStreaming, through_chat, ADDITIONS | OPENROUTER_ADDITIONS),
    }.get(given["wire"], (CompletionCreateParamsNonStreaming, through_chat, ADDITIONS))
    found = [fault for request in given["requests"] for fault in faults(request, request_type, "request", ignored)]
    calls = [] if found else [send(given["url"], given["key"], request) for request in given["requests"]]
    return {"faults": found, "calls": calls}


print(json.dumps([check(case) for case in json.load(sys.stdin)]))
