"""What the model reads for a sentence in one language pair, and how much it may write."""

import re
from functools import lru_cache, partial

from dragoman.neural.loading.families.family import Prompt
from dragoman.neural.loading.tokenizer import Tokenizer

# Models are trained on sentences, and leave clauses out of much longer input well inside their
# window. The output limit is far above any true translation's length; it is there to end loops.
MAX_SOURCE_TOKENS = 96
_OUTPUT_RATIO, _OUTPUT_SLACK = 3, 8
# How the tasks of a model that takes its orders in words begin.
_TASK_PREFIX = re.compile(
    r"(?i:\btranslate \w+ (?:to|into) \w+:?|\bsummari[sz]e:)|^(?:[a-z]\w* ){0,3}[a-z]\w*:(?=\s)"
)


class Prompter:
    """Frames a sentence as one model's input for one language pair."""

    def __init__(self, prompt: Prompt, tokenizer: Tokenizer, window: int) -> None:
        self.rules = prompt.rules
        self.tokenizer = tokenizer
        self.window = window
        self._prompt = prompt
        # A text is measured, and then used. With no cycle, an unloaded model is freed at once.
        self.encode = lru_cache(4)(partial(_encode, prompt, tokenizer))
        self.opening = [*prompt.before, *tokenizer.encode(prompt.prefix)]
        self.closing = list(prompt.after)
        self.frame = len(self.opening), len(self.closing)
        frame = sum(self.frame)
        self._limit = min(frame + MAX_SOURCE_TOKENS, (window + frame) // 2)

    def fits(self, text: str) -> bool:
        return len(self.encode(text)) <= self._limit

    def is_ordinary_word(self, word: str) -> bool:
        """Whether the model knows a capitalised word better in lower case, as it would no name."""
        lower, capital = self.tokenizer.encode(word.lower()), self.tokenizer.encode(word)
        return (len(lower), sum(lower)) < (len(capital), sum(capital))  # commoner pieces come first

    def output_limit(self, source: list[int]) -> int:
        return min(_OUTPUT_RATIO * len(source) + _OUTPUT_SLACK, self.window)

    def split_at_task_prefixes(self, text: str) -> list[str]:
        """Cuts the text after anything that reads like a task prefix."""
        cuts = [match.end() for match in _TASK_PREFIX.finditer(text)] if self._prompt.prefix else []
        pieces = (text[a:b].strip() for a, b in zip([0, *cuts], [*cuts, len(text)], strict=True))
        return [piece for piece in pieces if piece] or [text]

    def is_task_prefix(self, text: str) -> bool:
        ends = (match.end() for match in _TASK_PREFIX.finditer(text + " "))
        return bool(self._prompt.prefix) and text.endswith(":") and len(text) in ends


def _encode(prompt: Prompt, tokenizer: Tokenizer, text: str) -> list[int]:
    return [*prompt.before, *tokenizer.encode(prompt.prefix + text), *prompt.after]
