"""What a checkpoint's config says about how its output starts, ends and is scored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class GenerationRules:
    """Which tokens start, end or may not appear in an output, and how its length is scored."""

    start_token: int
    end_tokens: frozenset[int]
    forced_first: int | None = None
    forced_last: int | None = None  # at the length limit
    banned: tuple[int, ...] = ()
    banned_first: tuple[int, ...] = ()
    banned_phrases: tuple[tuple[int, ...], ...] = ()  # each of two tokens or more
    no_repeat_ngram_size: int = 0
    min_tokens: int = 0  # before an end token
    renormalize: bool = False
    length_penalty: float = 1.0
    early_stopping: bool | str = False  # or "never"

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        given = {key: value for key, value in config.items() if value is not None}
        ends = _listed(given["eos_token_id"])
        phrases = [tuple(phrase) for phrase in given.get("bad_words_ids", ())]
        words = [phrase[0] for phrase in phrases if len(phrase) == 1 and phrase[0] not in ends]
        return cls(
            start_token=given["decoder_start_token_id"],
            end_tokens=frozenset(ends),
            forced_first=given.get("forced_bos_token_id"),
            forced_last=next(iter(_listed(given.get("forced_eos_token_id", []))), None),
            banned=(*words, *given.get("suppress_tokens", ())),
            banned_first=tuple(given.get("begin_suppress_tokens", ())),
            banned_phrases=tuple(phrase for phrase in phrases if len(phrase) > 1),
            no_repeat_ngram_size=given.get("no_repeat_ngram_size", 0),
            min_tokens=given.get("min_new_tokens", max(given.get("min_length", 0) - 1, 0)),
            renormalize=given.get("renormalize_logits", False),
            length_penalty=given.get("length_penalty", 1.0),
            early_stopping=given.get("early_stopping", False),
        )

    @property
    def depend_on_history(self) -> bool:
        return bool(
            self.banned_first or self.banned_phrases or self.no_repeat_ngram_size or self.min_tokens
        )

    def banned_after(self, tokens: tuple[int, ...]) -> set[int]:
        """The tokens that may not follow these, which begin with the start token."""
        written = len(tokens) - 1
        banned = set(self.end_tokens) if written < self.min_tokens else set()
        if written == (self.forced_first is not None):
            banned.update(self.banned_first)
        if size := self.no_repeat_ngram_size:
            latest, following = tokens[len(tokens) - size + 1 :], enumerate(tokens[size - 1 :])
            banned.update([token for i, token in following if tokens[i : i + size - 1] == latest])
        for *lead, last in self.banned_phrases:
            if len(lead) <= len(tokens) and tokens[len(tokens) - len(lead) :] == tuple(lead):
                banned.add(last)
        return banned


def _listed(value: int | Sequence[int]) -> Sequence[int]:
    return [value] if isinstance(value, int) else value
