"""Read text as people really save it, and cut lines into tokens."""

import re
from collections.abc import Callable

from labkit.text.blocks import Block, decode, file_blocks
from labkit.text.files import InputFile, list_files, read_blocks, read_text, worker_errors

__all__ = [
    "TOKENIZERS",
    "Block",
    "InputFile",
    "decode",
    "file_blocks",
    "letters",
    "list_files",
    "read_blocks",
    "read_text",
    "whitespace",
    "words",
    "worker_errors",
]

_NOT_WORD = re.compile(r"[^\w]+")


def words(line: str) -> list[str]:
    """Split at all but letters, digits and underscores. A separator at either end leaves a ''.

    >>> words("The dog, the end.")
    ['The', 'dog', 'the', 'end', '']
    """
    return _NOT_WORD.split(line)


def whitespace(line: str) -> list[str]:
    """Split at white space, keeping case and punctuation.

    >>> whitespace("The dog, the end.")
    ['The', 'dog,', 'the', 'end.']
    """
    return line.split()


def letters(line: str) -> list[str]:
    """Lower the case, split at white space, and keep the tokens made wholly of a to z.

    >>> letters("The dog, the end.")
    ['the', 'the']
    """
    return [token for token in line.lower().split() if token.isascii() and token.isalpha()]


TOKENIZERS: dict[str, Callable[[str], list[str]]] = {
    "whitespace": whitespace,
    "words": words,
    "letters": letters,
}
