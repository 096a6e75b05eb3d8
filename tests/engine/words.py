"""A tokenizer with one token for each of a few letters."""

from functools import cache

from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

LETTERS = "abcdefghijkl"


@cache
def letter_tokenizer():
    backend = Tokenizer(models.WordLevel({letter: n for n, letter in enumerate(LETTERS)}, "a"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    return PreTrainedTokenizerFast(tokenizer_object=backend)
