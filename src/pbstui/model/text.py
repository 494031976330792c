"""Keeps users' text from acting on a terminal or a log."""

from __future__ import annotations

_ESCAPES = {
    **{code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0))},
    # Bytes that are not UTF-8 travel as lone surrogates, which no stream can encode.
    **{0xDC00 + byte: f"\\x{byte:02x}" for byte in range(0x80, 0x100)},
    0x2028: "\\u2028",
    0x2029: "\\u2029",
    ord("\n"): "\\n",
    ord("\r"): "\\r",
    ord("\t"): "\\t",
}


def printable(text: str) -> str:
    """The text on one line, with control characters and undecodable bytes spelled out."""
    if text.isprintable():
        return text
    return text.translate(_ESCAPES).encode(errors="backslashreplace").decode()


def suggestion(word: str, choices: list[str]) -> str:
    """A "did you mean" for a hint, or nothing when no choice is close."""
    import difflib  # slow to load, and needed only after a mistake

    close = difflib.get_close_matches(word, choices, n=1, cutoff=0.7)
    return f"did you mean {close[0]}?" if close else ""
