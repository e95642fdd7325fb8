from dragoman.v1 import translation_pb2 as _translation_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Task(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    TASK_UNSPECIFIED: _ClassVar[Task]
    TASK_ALIGN: _ClassVar[Task]
    TASK_TERM: _ClassVar[Task]
    TASK_SECTION: _ClassVar[Task]

class Failure(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    FAILURE_UNSPECIFIED: _ClassVar[Failure]
    FAILURE_EXPIRED: _ClassVar[Failure]
    FAILURE_ENGINE_ERROR: _ClassVar[Failure]
    FAILURE_KILLS_WORKERS: _ClassVar[Failure]
TASK_UNSPECIFIED: Task
TASK_ALIGN: Task
TASK_TERM: Task
TASK_SECTION: Task
FAILURE_UNSPECIFIED: Failure
FAILURE_EXPIRED: Failure
FAILURE_ENGINE_ERROR: Failure
FAILURE_KILLS_WORKERS: Failure

class Job(_message.Message):
    __slots__ = ("id", "gateway", "seconds_to_live", "text", "source_language_code", "target_language_code", "beam_size", "n_best", "task", "request_id", "traceparent", "context")
    ID_FIELD_NUMBER: _ClassVar[int]
    GATEWAY_FIELD_NUMBER: _ClassVar[int]
    SECONDS_TO_LIVE_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    SOURCE_LANGUAGE_CODE_FIELD_NUMBER: _ClassVar[int]
    TARGET_LANGUAGE_CODE_FIELD_NUMBER: _ClassVar[int]
    BEAM_SIZE_FIELD_NUMBER: _ClassVar[int]
    N_BEST_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    TRACEPARENT_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    id: str
    gateway: str
    seconds_to_live: float
    text: str
    source_language_code: str
    target_language_code: str
    beam_size: int
    n_best: int
    task: Task
    request_id: str
    traceparent: str
    context: bytes
    def __init__(self, id: _Optional[str] = ..., gateway: _Optional[str] = ..., seconds_to_live: _Optional[float] = ..., text: _Optional[str] = ..., source_language_code: _Optional[str] = ..., target_language_code: _Optional[str] = ..., beam_size: _Optional[int] = ..., n_best: _Optional[int] = ..., task: _Optional[_Union[Task, str]] = ..., request_id: _Optional[str] = ..., traceparent: _Optional[str] = ..., context: _Optional[bytes] = ...) -> None: ...

class Output(_message.Message):
    __slots__ = ("hypotheses", "marks", "unknown_words", "context")
    HYPOTHESES_FIELD_NUMBER: _ClassVar[int]
    MARKS_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_WORDS_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    hypotheses: _containers.RepeatedCompositeFieldContainer[_translation_pb2.Hypothesis]
    marks: _containers.RepeatedScalarFieldContainer[_translation_pb2.Mark]
    unknown_words: _containers.RepeatedScalarFieldContainer[str]
    context: bytes
    def __init__(self, hypotheses: _Optional[_Iterable[_Union[_translation_pb2.Hypothesis, _Mapping]]] = ..., marks: _Optional[_Iterable[_Union[_translation_pb2.Mark, str]]] = ..., unknown_words: _Optional[_Iterable[str]] = ..., context: _Optional[bytes] = ...) -> None: ...

class Reply(_message.Message):
    __slots__ = ("id", "output", "failure", "queue_seconds", "compute_seconds", "source_tokens", "target_tokens", "batch_size")
    ID_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    QUEUE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    COMPUTE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    SOURCE_TOKENS_FIELD_NUMBER: _ClassVar[int]
    TARGET_TOKENS_FIELD_NUMBER: _ClassVar[int]
    BATCH_SIZE_FIELD_NUMBER: _ClassVar[int]
    id: str
    output: Output
    failure: Failure
    queue_seconds: float
    compute_seconds: float
    source_tokens: int
    target_tokens: int
    batch_size: int
    def __init__(self, id: _Optional[str] = ..., output: _Optional[_Union[Output, _Mapping]] = ..., failure: _Optional[_Union[Failure, str]] = ..., queue_seconds: _Optional[float] = ..., compute_seconds: _Optional[float] = ..., source_tokens: _Optional[int] = ..., target_tokens: _Optional[int] = ..., batch_size: _Optional[int] = ...) -> None: ...

class CacheEntry(_message.Message):
    __slots__ = ("output", "expires")
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_FIELD_NUMBER: _ClassVar[int]
    output: Output
    expires: float
    def __init__(self, output: _Optional[_Union[Output, _Mapping]] = ..., expires: _Optional[float] = ...) -> None: ...
