"""The few operations that a device supplies, and the inputs of one pass over them.

There is no padding: a pass works on rows, one for each token, from any number of sentences. Keys
and values live in a cache of numbered slots, and each row lists the slots that it attends to, so
beams share their history and their sentence's encoding without copies.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

from dragoman.neural.model.layers import Embedding, Floats, Heads, Linear, Norm, Recurrence

Tensor = TypeVar("Tensor")

MAX_CANDIDATES = 128
MAX_ALIGNED = 512  # tokens on either side of an alignment


class Row(NamedTuple):
    """One token in a pass, with the slots of the KV cache that it writes and reads."""

    token: int
    position: int
    slot: int  # where this token's key and value go
    own_start: int  # self-attention reads `keys[own_start : own_start + own_count]`
    own_count: int
    source_start: int = 0  # cross-attention, likewise
    source_count: int = 0
    words_start: int = 0  # these places among the source's slots hold its own words
    words_end: int = 0


class Inputs(NamedTuple):
    """Everything that changes from one run of a pass to the next."""

    rows: Sequence[tuple[int, ...]]  # each laid out as a Row
    keys: Sequence[int]  # runs of slots, in order of position; rows that share a run are adjacent
    candidates: int = 0  # how many next tokens each row wants


class Candidates(NamedTuple):
    """The likeliest next tokens of each row, best first."""

    tokens: list[list[int]]
    log_probabilities: list[list[float]]
    focus: list[float]  # each row's share of attention on its source's own words


class Pass(Protocol):
    """A captured forward pass, ready to run on any inputs that fit it."""

    def __call__(self, inputs: Inputs, meanwhile: Callable[[], None] | None = None) -> Candidates:
        """`meanwhile` is for the host to do while the device works. It may run other passes."""


class OutOfMemoryError(Exception):
    """The device is full. A pass with fewer rows may still fit."""


@dataclass(frozen=True)
class Capacity:
    """The most that one pass holds."""

    source_rows: int = 512
    target_rows: int = 96
    slots: int = 16384  # the token budget of one batch


class Ops(Protocol[Tensor]):
    """The operations that a back end supplies.

    Each takes and gives [rows, width], for the rows of the pass in progress.
    """

    @property
    def precision(self) -> str:
        """Names the arithmetic, which is part of a model's version."""

    @property
    def cores(self) -> int:
        """How many passes it can run at once."""

    def new_cache(self, slots: int, heads: Heads) -> Tensor: ...

    def new_store(self, slots: int, width: int) -> Tensor:
        """A float32 vector for each slot."""

    def put(self, store: Tensor, slot: int, vector: Floats) -> None:
        """Is done at once, outside any pass."""

    def embed(self, embedding: Embedding) -> Tensor: ...

    def norm(self, x: Tensor, norm: Norm) -> Tensor: ...

    def linear(
        self,
        x: Tensor,
        linear: Linear,
        *,
        norm: Norm | None = None,
        times: Tensor | None = None,
        plus: Tensor | None = None,
    ) -> Tensor:
        """`linear(norm(x)) * times + plus`."""

    def write_kv(self, x: Tensor, cache: Tensor, heads: Heads) -> None:
        """Stores each row's key and value, the last columns of `x`, in the row's slot."""

    def attend(
        self, x: Tensor, cache: Tensor, heads: Heads, *, source: bool, focus: bool = False
    ) -> Tensor:
        """Attends from each row's query, the first columns of `x`, to its own or source slots.

        With `focus`, the pass also gives the mean over the heads of the weight on the row's words.
        """

    def attention_weights(
        self, x: Tensor, cache: Tensor, heads: Heads, head: int | None, plus: Tensor | None
    ) -> Tensor:
        """[rows, MAX_ALIGNED]: the attention that each source token gets from one head, or all."""

    def recur(self, gates: Tensor, layer: Recurrence, states: Tensor, plus: Tensor) -> Tensor:
        """Steps from the state in the slot before each row's, and keeps the next in its own.

        That earlier slot may belong to the row before. A second direction goes from the slot after.
        """

    def ssru(self, inputs: Tensor, states: Tensor, plus: Tensor) -> Tensor:
        """The same for an SSRU, whose `inputs` are each row's value and gate."""

    def add_context(self, x: Tensor, contexts: Tensor) -> Tensor:
        """Adds to each row the vector in its first source slot."""

    def predict(self, x: Tensor, output: Linear, penalty: Floats) -> Tensor:
        """The best of `log_softmax(output(x)) + penalty`; a penalty is 0 or minus infinity."""

    def capture(self, forward: Callable[[], Tensor | None], max_rows: int, max_keys: int) -> Pass:
        """Makes a pass from `forward`, which calls the same operations whatever the inputs."""

    def capture_rows(
        self, forward: Callable[[], Tensor], max_rows: int, max_keys: int
    ) -> Callable[[Inputs], Floats]:
        """The same, for a pass that gives its last tensor as it is."""

    def on_core(self, core: int) -> "Ops[Tensor]":
        """A back end that runs on one of its cores, and shares its weights and caches."""

    def close(self) -> None: ...
