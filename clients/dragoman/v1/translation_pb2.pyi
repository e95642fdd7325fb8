from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Format(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    FORMAT_UNSPECIFIED: _ClassVar[Format]
    FORMAT_HTML: _ClassVar[Format]
    FORMAT_MARKDOWN: _ClassVar[Format]

class Priority(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PRIORITY_UNSPECIFIED: _ClassVar[Priority]
    PRIORITY_INTERACTIVE: _ClassVar[Priority]
    PRIORITY_BULK: _ClassVar[Priority]

class Engine(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ENGINE_UNSPECIFIED: _ClassVar[Engine]
    ENGINE_NEURAL: _ClassVar[Engine]
    ENGINE_PHRASE: _ClassVar[Engine]
    ENGINE_AUTO: _ClassVar[Engine]

class Mark(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    MARK_UNSPECIFIED: _ClassVar[Mark]
    MARK_UNKNOWN_CHARACTER: _ClassVar[Mark]
    MARK_UNFINISHED: _ClassVar[Mark]
    MARK_UNTRANSLATED: _ClassVar[Mark]
    MARK_UNKNOWN_WORD: _ClassVar[Mark]
    MARK_INCOMPLETE: _ClassVar[Mark]
    MARK_INVENTED: _ClassVar[Mark]
    MARK_WRONG_LANGUAGE: _ClassVar[Mark]
    MARK_CHANGED_AMOUNT: _ClassVar[Mark]
    MARK_FRAGMENTED: _ClassVar[Mark]

class Scoring(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SCORING_UNSPECIFIED: _ClassVar[Scoring]
    SCORING_PER_TOKEN: _ClassVar[Scoring]
    SCORING_PER_SENTENCE: _ClassVar[Scoring]

class Syntax(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SYNTAX_UNSPECIFIED: _ClassVar[Syntax]
    SYNTAX_LUCENE: _ClassVar[Syntax]
FORMAT_UNSPECIFIED: Format
FORMAT_HTML: Format
FORMAT_MARKDOWN: Format
PRIORITY_UNSPECIFIED: Priority
PRIORITY_INTERACTIVE: Priority
PRIORITY_BULK: Priority
ENGINE_UNSPECIFIED: Engine
ENGINE_NEURAL: Engine
ENGINE_PHRASE: Engine
ENGINE_AUTO: Engine
MARK_UNSPECIFIED: Mark
MARK_UNKNOWN_CHARACTER: Mark
MARK_UNFINISHED: Mark
MARK_UNTRANSLATED: Mark
MARK_UNKNOWN_WORD: Mark
MARK_INCOMPLETE: Mark
MARK_INVENTED: Mark
MARK_WRONG_LANGUAGE: Mark
MARK_CHANGED_AMOUNT: Mark
MARK_FRAGMENTED: Mark
SCORING_UNSPECIFIED: Scoring
SCORING_PER_TOKEN: Scoring
SCORING_PER_SENTENCE: Scoring
SYNTAX_UNSPECIFIED: Syntax
SYNTAX_LUCENE: Syntax

class TranslateRequest(_message.Message):
    __slots__ = ("texts", "source_language_code", "target_language_code", "options")
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    SOURCE_LANGUAGE_CODE_FIELD_NUMBER: _ClassVar[int]
    TARGET_LANGUAGE_CODE_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    texts: _containers.RepeatedScalarFieldContainer[str]
    source_language_code: str
    target_language_code: str
    options: Options
    def __init__(self, texts: _Optional[_Iterable[str]] = ..., source_language_code: _Optional[str] = ..., target_language_code: _Optional[str] = ..., options: _Optional[_Union[Options, _Mapping]] = ...) -> None: ...

class TranslateResponse(_message.Message):
    __slots__ = ("results",)
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[Result]
    def __init__(self, results: _Optional[_Iterable[_Union[Result, _Mapping]]] = ...) -> None: ...

class StreamTranslateRequest(_message.Message):
    __slots__ = ("id", "text", "source_language_code", "target_language_code", "options")
    ID_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    SOURCE_LANGUAGE_CODE_FIELD_NUMBER: _ClassVar[int]
    TARGET_LANGUAGE_CODE_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    id: str
    text: str
    source_language_code: str
    target_language_code: str
    options: Options
    def __init__(self, id: _Optional[str] = ..., text: _Optional[str] = ..., source_language_code: _Optional[str] = ..., target_language_code: _Optional[str] = ..., options: _Optional[_Union[Options, _Mapping]] = ...) -> None: ...

class StreamTranslateResponse(_message.Message):
    __slots__ = ("id", "result")
    ID_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    id: str
    result: Result
    def __init__(self, id: _Optional[str] = ..., result: _Optional[_Union[Result, _Mapping]] = ...) -> None: ...

class Section(_message.Message):
    __slots__ = ("texts",)
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    texts: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, texts: _Optional[_Iterable[str]] = ...) -> None: ...

class Topic(_message.Message):
    __slots__ = ("name", "probability")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    name: str
    probability: float
    def __init__(self, name: _Optional[str] = ..., probability: _Optional[float] = ...) -> None: ...

class TranslateSectionsRequest(_message.Message):
    __slots__ = ("sections", "source_language_code", "target_language_code", "options")
    SECTIONS_FIELD_NUMBER: _ClassVar[int]
    SOURCE_LANGUAGE_CODE_FIELD_NUMBER: _ClassVar[int]
    TARGET_LANGUAGE_CODE_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    sections: _containers.RepeatedCompositeFieldContainer[Section]
    source_language_code: str
    target_language_code: str
    options: Options
    def __init__(self, sections: _Optional[_Iterable[_Union[Section, _Mapping]]] = ..., source_language_code: _Optional[str] = ..., target_language_code: _Optional[str] = ..., options: _Optional[_Union[Options, _Mapping]] = ...) -> None: ...

class TranslateSectionsResponse(_message.Message):
    __slots__ = ("sections",)
    SECTIONS_FIELD_NUMBER: _ClassVar[int]
    sections: _containers.RepeatedCompositeFieldContainer[SectionResult]
    def __init__(self, sections: _Optional[_Iterable[_Union[SectionResult, _Mapping]]] = ...) -> None: ...

class SectionResult(_message.Message):
    __slots__ = ("results", "topic")
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[Result]
    topic: Topic
    def __init__(self, results: _Optional[_Iterable[_Union[Result, _Mapping]]] = ..., topic: _Optional[_Union[Topic, _Mapping]] = ...) -> None: ...

class ClassifySectionsRequest(_message.Message):
    __slots__ = ("sections", "language_code", "options")
    SECTIONS_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_CODE_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    sections: _containers.RepeatedCompositeFieldContainer[Section]
    language_code: str
    options: Options
    def __init__(self, sections: _Optional[_Iterable[_Union[Section, _Mapping]]] = ..., language_code: _Optional[str] = ..., options: _Optional[_Union[Options, _Mapping]] = ...) -> None: ...

class ClassifySectionsResponse(_message.Message):
    __slots__ = ("topics", "model", "model_version")
    TOPICS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    MODEL_VERSION_FIELD_NUMBER: _ClassVar[int]
    topics: _containers.RepeatedCompositeFieldContainer[Topic]
    model: str
    model_version: str
    def __init__(self, topics: _Optional[_Iterable[_Union[Topic, _Mapping]]] = ..., model: _Optional[str] = ..., model_version: _Optional[str] = ...) -> None: ...

class ListModelsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListModelsResponse(_message.Message):
    __slots__ = ("models",)
    MODELS_FIELD_NUMBER: _ClassVar[int]
    models: _containers.RepeatedCompositeFieldContainer[Model]
    def __init__(self, models: _Optional[_Iterable[_Union[Model, _Mapping]]] = ...) -> None: ...

class PurgeCacheRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class PurgeCacheResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Options(_message.Message):
    __slots__ = ("model", "beam_size", "n_best", "priority", "no_store", "engine", "format", "align", "glossaries", "glossary_entries")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    BEAM_SIZE_FIELD_NUMBER: _ClassVar[int]
    N_BEST_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    NO_STORE_FIELD_NUMBER: _ClassVar[int]
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    ALIGN_FIELD_NUMBER: _ClassVar[int]
    GLOSSARIES_FIELD_NUMBER: _ClassVar[int]
    GLOSSARY_ENTRIES_FIELD_NUMBER: _ClassVar[int]
    model: str
    beam_size: int
    n_best: int
    priority: Priority
    no_store: bool
    engine: Engine
    format: Format
    align: bool
    glossaries: _containers.RepeatedScalarFieldContainer[str]
    glossary_entries: _containers.RepeatedCompositeFieldContainer[GlossaryEntry]
    def __init__(self, model: _Optional[str] = ..., beam_size: _Optional[int] = ..., n_best: _Optional[int] = ..., priority: _Optional[_Union[Priority, str]] = ..., no_store: bool = ..., engine: _Optional[_Union[Engine, str]] = ..., format: _Optional[_Union[Format, str]] = ..., align: bool = ..., glossaries: _Optional[_Iterable[str]] = ..., glossary_entries: _Optional[_Iterable[_Union[GlossaryEntry, _Mapping]]] = ...) -> None: ...

class Result(_message.Message):
    __slots__ = ("translation", "error")
    TRANSLATION_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    translation: Translation
    error: Error
    def __init__(self, translation: _Optional[_Union[Translation, _Mapping]] = ..., error: _Optional[_Union[Error, _Mapping]] = ...) -> None: ...

class Translation(_message.Message):
    __slots__ = ("text", "engine", "model", "model_version", "cached", "hypotheses", "marks", "fallback", "unknown_words", "links", "detection", "pivot_language_code")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    MODEL_VERSION_FIELD_NUMBER: _ClassVar[int]
    CACHED_FIELD_NUMBER: _ClassVar[int]
    HYPOTHESES_FIELD_NUMBER: _ClassVar[int]
    MARKS_FIELD_NUMBER: _ClassVar[int]
    FALLBACK_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_WORDS_FIELD_NUMBER: _ClassVar[int]
    LINKS_FIELD_NUMBER: _ClassVar[int]
    DETECTION_FIELD_NUMBER: _ClassVar[int]
    PIVOT_LANGUAGE_CODE_FIELD_NUMBER: _ClassVar[int]
    text: str
    engine: Engine
    model: str
    model_version: str
    cached: bool
    hypotheses: _containers.RepeatedCompositeFieldContainer[Hypothesis]
    marks: _containers.RepeatedScalarFieldContainer[Mark]
    fallback: bool
    unknown_words: _containers.RepeatedScalarFieldContainer[str]
    links: _containers.RepeatedCompositeFieldContainer[Link]
    detection: Detection
    pivot_language_code: str
    def __init__(self, text: _Optional[str] = ..., engine: _Optional[_Union[Engine, str]] = ..., model: _Optional[str] = ..., model_version: _Optional[str] = ..., cached: bool = ..., hypotheses: _Optional[_Iterable[_Union[Hypothesis, _Mapping]]] = ..., marks: _Optional[_Iterable[_Union[Mark, str]]] = ..., fallback: bool = ..., unknown_words: _Optional[_Iterable[str]] = ..., links: _Optional[_Iterable[_Union[Link, _Mapping]]] = ..., detection: _Optional[_Union[Detection, _Mapping]] = ..., pivot_language_code: _Optional[str] = ...) -> None: ...

class Link(_message.Message):
    __slots__ = ("source_start", "source_end", "target_start", "target_end")
    SOURCE_START_FIELD_NUMBER: _ClassVar[int]
    SOURCE_END_FIELD_NUMBER: _ClassVar[int]
    TARGET_START_FIELD_NUMBER: _ClassVar[int]
    TARGET_END_FIELD_NUMBER: _ClassVar[int]
    source_start: int
    source_end: int
    target_start: int
    target_end: int
    def __init__(self, source_start: _Optional[int] = ..., source_end: _Optional[int] = ..., target_start: _Optional[int] = ..., target_end: _Optional[int] = ...) -> None: ...

class Detection(_message.Message):
    __slots__ = ("language_code", "confidence")
    LANGUAGE_CODE_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    language_code: str
    confidence: float
    def __init__(self, language_code: _Optional[str] = ..., confidence: _Optional[float] = ...) -> None: ...

class Hypothesis(_message.Message):
    __slots__ = ("text", "score", "links")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    LINKS_FIELD_NUMBER: _ClassVar[int]
    text: str
    score: float
    links: _containers.RepeatedCompositeFieldContainer[Link]
    def __init__(self, text: _Optional[str] = ..., score: _Optional[float] = ..., links: _Optional[_Iterable[_Union[Link, _Mapping]]] = ...) -> None: ...

class Error(_message.Message):
    __slots__ = ("code", "reason", "message")
    CODE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    code: int
    reason: str
    message: str
    def __init__(self, code: _Optional[int] = ..., reason: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...

class Model(_message.Message):
    __slots__ = ("name", "version", "engine", "directions", "precision", "worker_count", "topics", "capabilities", "serving_since_seconds", "position", "answered_directions")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    DIRECTIONS_FIELD_NUMBER: _ClassVar[int]
    PRECISION_FIELD_NUMBER: _ClassVar[int]
    WORKER_COUNT_FIELD_NUMBER: _ClassVar[int]
    TOPICS_FIELD_NUMBER: _ClassVar[int]
    CAPABILITIES_FIELD_NUMBER: _ClassVar[int]
    SERVING_SINCE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    ANSWERED_DIRECTIONS_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: str
    engine: Engine
    directions: _containers.RepeatedCompositeFieldContainer[Direction]
    precision: str
    worker_count: int
    topics: _containers.RepeatedScalarFieldContainer[str]
    capabilities: Capabilities
    serving_since_seconds: float
    position: int
    answered_directions: _containers.RepeatedCompositeFieldContainer[Direction]
    def __init__(self, name: _Optional[str] = ..., version: _Optional[str] = ..., engine: _Optional[_Union[Engine, str]] = ..., directions: _Optional[_Iterable[_Union[Direction, _Mapping]]] = ..., precision: _Optional[str] = ..., worker_count: _Optional[int] = ..., topics: _Optional[_Iterable[str]] = ..., capabilities: _Optional[_Union[Capabilities, _Mapping]] = ..., serving_since_seconds: _Optional[float] = ..., position: _Optional[int] = ..., answered_directions: _Optional[_Iterable[_Union[Direction, _Mapping]]] = ...) -> None: ...

class Capabilities(_message.Message):
    __slots__ = ("default_beam_size", "n_best", "alignment", "scoring", "word_table", "fallback")
    DEFAULT_BEAM_SIZE_FIELD_NUMBER: _ClassVar[int]
    N_BEST_FIELD_NUMBER: _ClassVar[int]
    ALIGNMENT_FIELD_NUMBER: _ClassVar[int]
    SCORING_FIELD_NUMBER: _ClassVar[int]
    WORD_TABLE_FIELD_NUMBER: _ClassVar[int]
    FALLBACK_FIELD_NUMBER: _ClassVar[int]
    default_beam_size: int
    n_best: bool
    alignment: bool
    scoring: Scoring
    word_table: bool
    fallback: bool
    def __init__(self, default_beam_size: _Optional[int] = ..., n_best: bool = ..., alignment: bool = ..., scoring: _Optional[_Union[Scoring, str]] = ..., word_table: bool = ..., fallback: bool = ...) -> None: ...

class Direction(_message.Message):
    __slots__ = ("source_language_codes", "target_language_codes")
    SOURCE_LANGUAGE_CODES_FIELD_NUMBER: _ClassVar[int]
    TARGET_LANGUAGE_CODES_FIELD_NUMBER: _ClassVar[int]
    source_language_codes: _containers.RepeatedScalarFieldContainer[str]
    target_language_codes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, source_language_codes: _Optional[_Iterable[str]] = ..., target_language_codes: _Optional[_Iterable[str]] = ...) -> None: ...

class DetectLanguageRequest(_message.Message):
    __slots__ = ("texts", "format")
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    texts: _containers.RepeatedScalarFieldContainer[str]
    format: Format
    def __init__(self, texts: _Optional[_Iterable[str]] = ..., format: _Optional[_Union[Format, str]] = ...) -> None: ...

class DetectLanguageResponse(_message.Message):
    __slots__ = ("detections",)
    DETECTIONS_FIELD_NUMBER: _ClassVar[int]
    detections: _containers.RepeatedCompositeFieldContainer[Detection]
    def __init__(self, detections: _Optional[_Iterable[_Union[Detection, _Mapping]]] = ...) -> None: ...

class TranslateQueryRequest(_message.Message):
    __slots__ = ("query", "source_language_code", "target_language_codes", "syntax", "options", "limits", "keyword_fields")
    QUERY_FIELD_NUMBER: _ClassVar[int]
    SOURCE_LANGUAGE_CODE_FIELD_NUMBER: _ClassVar[int]
    TARGET_LANGUAGE_CODES_FIELD_NUMBER: _ClassVar[int]
    SYNTAX_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    KEYWORD_FIELDS_FIELD_NUMBER: _ClassVar[int]
    query: str
    source_language_code: str
    target_language_codes: _containers.RepeatedScalarFieldContainer[str]
    syntax: Syntax
    options: Options
    limits: QueryLimits
    keyword_fields: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, query: _Optional[str] = ..., source_language_code: _Optional[str] = ..., target_language_codes: _Optional[_Iterable[str]] = ..., syntax: _Optional[_Union[Syntax, str]] = ..., options: _Optional[_Union[Options, _Mapping]] = ..., limits: _Optional[_Union[QueryLimits, _Mapping]] = ..., keyword_fields: _Optional[_Iterable[str]] = ...) -> None: ...

class QueryLimits(_message.Message):
    __slots__ = ("max_alternatives", "min_probability", "cumulative_probability", "max_clauses")
    MAX_ALTERNATIVES_FIELD_NUMBER: _ClassVar[int]
    MIN_PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    CUMULATIVE_PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    MAX_CLAUSES_FIELD_NUMBER: _ClassVar[int]
    max_alternatives: int
    min_probability: float
    cumulative_probability: float
    max_clauses: int
    def __init__(self, max_alternatives: _Optional[int] = ..., min_probability: _Optional[float] = ..., cumulative_probability: _Optional[float] = ..., max_clauses: _Optional[int] = ...) -> None: ...

class TranslateQueryResponse(_message.Message):
    __slots__ = ("query", "source", "parts", "translations")
    QUERY_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    TRANSLATIONS_FIELD_NUMBER: _ClassVar[int]
    query: str
    source: Detection
    parts: _containers.RepeatedCompositeFieldContainer[QueryPart]
    translations: _containers.RepeatedCompositeFieldContainer[QueryTranslation]
    def __init__(self, query: _Optional[str] = ..., source: _Optional[_Union[Detection, _Mapping]] = ..., parts: _Optional[_Iterable[_Union[QueryPart, _Mapping]]] = ..., translations: _Optional[_Iterable[_Union[QueryTranslation, _Mapping]]] = ...) -> None: ...

class QueryPart(_message.Message):
    __slots__ = ("syntax", "segment")
    SYNTAX_FIELD_NUMBER: _ClassVar[int]
    SEGMENT_FIELD_NUMBER: _ClassVar[int]
    syntax: str
    segment: Segment
    def __init__(self, syntax: _Optional[str] = ..., segment: _Optional[_Union[Segment, _Mapping]] = ...) -> None: ...

class Segment(_message.Message):
    __slots__ = ("text", "phrase", "slop", "fielded")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    PHRASE_FIELD_NUMBER: _ClassVar[int]
    SLOP_FIELD_NUMBER: _ClassVar[int]
    FIELDED_FIELD_NUMBER: _ClassVar[int]
    text: str
    phrase: bool
    slop: int
    fielded: bool
    def __init__(self, text: _Optional[str] = ..., phrase: bool = ..., slop: _Optional[int] = ..., fielded: bool = ...) -> None: ...

class QueryTranslation(_message.Message):
    __slots__ = ("language_code", "segments")
    LANGUAGE_CODE_FIELD_NUMBER: _ClassVar[int]
    SEGMENTS_FIELD_NUMBER: _ClassVar[int]
    language_code: str
    segments: _containers.RepeatedCompositeFieldContainer[SegmentTranslation]
    def __init__(self, language_code: _Optional[str] = ..., segments: _Optional[_Iterable[_Union[SegmentTranslation, _Mapping]]] = ...) -> None: ...

class SegmentTranslation(_message.Message):
    __slots__ = ("translation", "hypotheses", "terms")
    TRANSLATION_FIELD_NUMBER: _ClassVar[int]
    HYPOTHESES_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    translation: Translation
    hypotheses: _containers.RepeatedCompositeFieldContainer[Weighted]
    terms: _containers.RepeatedCompositeFieldContainer[Term]
    def __init__(self, translation: _Optional[_Union[Translation, _Mapping]] = ..., hypotheses: _Optional[_Iterable[_Union[Weighted, _Mapping]]] = ..., terms: _Optional[_Iterable[_Union[Term, _Mapping]]] = ...) -> None: ...

class Term(_message.Message):
    __slots__ = ("text", "alternatives")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    ALTERNATIVES_FIELD_NUMBER: _ClassVar[int]
    text: str
    alternatives: _containers.RepeatedCompositeFieldContainer[Weighted]
    def __init__(self, text: _Optional[str] = ..., alternatives: _Optional[_Iterable[_Union[Weighted, _Mapping]]] = ...) -> None: ...

class Weighted(_message.Message):
    __slots__ = ("text", "weight")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    text: str
    weight: float
    def __init__(self, text: _Optional[str] = ..., weight: _Optional[float] = ...) -> None: ...

class Glossary(_message.Message):
    __slots__ = ("name", "source_language_code", "target_language_code", "entries", "entry_count")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SOURCE_LANGUAGE_CODE_FIELD_NUMBER: _ClassVar[int]
    TARGET_LANGUAGE_CODE_FIELD_NUMBER: _ClassVar[int]
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    ENTRY_COUNT_FIELD_NUMBER: _ClassVar[int]
    name: str
    source_language_code: str
    target_language_code: str
    entries: _containers.RepeatedCompositeFieldContainer[GlossaryEntry]
    entry_count: int
    def __init__(self, name: _Optional[str] = ..., source_language_code: _Optional[str] = ..., target_language_code: _Optional[str] = ..., entries: _Optional[_Iterable[_Union[GlossaryEntry, _Mapping]]] = ..., entry_count: _Optional[int] = ...) -> None: ...

class GlossaryEntry(_message.Message):
    __slots__ = ("source", "target", "whole_query")
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    WHOLE_QUERY_FIELD_NUMBER: _ClassVar[int]
    source: str
    target: str
    whole_query: bool
    def __init__(self, source: _Optional[str] = ..., target: _Optional[str] = ..., whole_query: bool = ...) -> None: ...

class PutGlossaryRequest(_message.Message):
    __slots__ = ("glossary",)
    GLOSSARY_FIELD_NUMBER: _ClassVar[int]
    glossary: Glossary
    def __init__(self, glossary: _Optional[_Union[Glossary, _Mapping]] = ...) -> None: ...

class PutGlossaryResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetGlossaryRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class GetGlossaryResponse(_message.Message):
    __slots__ = ("glossary",)
    GLOSSARY_FIELD_NUMBER: _ClassVar[int]
    glossary: Glossary
    def __init__(self, glossary: _Optional[_Union[Glossary, _Mapping]] = ...) -> None: ...

class ListGlossariesRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListGlossariesResponse(_message.Message):
    __slots__ = ("glossaries",)
    GLOSSARIES_FIELD_NUMBER: _ClassVar[int]
    glossaries: _containers.RepeatedCompositeFieldContainer[Glossary]
    def __init__(self, glossaries: _Optional[_Iterable[_Union[Glossary, _Mapping]]] = ...) -> None: ...

class DeleteGlossaryRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class DeleteGlossaryResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class SubmitFeedbackRequest(_message.Message):
    __slots__ = ("source_language_code", "target_language_code", "corrections", "engine")
    SOURCE_LANGUAGE_CODE_FIELD_NUMBER: _ClassVar[int]
    TARGET_LANGUAGE_CODE_FIELD_NUMBER: _ClassVar[int]
    CORRECTIONS_FIELD_NUMBER: _ClassVar[int]
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    source_language_code: str
    target_language_code: str
    corrections: _containers.RepeatedCompositeFieldContainer[Correction]
    engine: Engine
    def __init__(self, source_language_code: _Optional[str] = ..., target_language_code: _Optional[str] = ..., corrections: _Optional[_Iterable[_Union[Correction, _Mapping]]] = ..., engine: _Optional[_Union[Engine, str]] = ...) -> None: ...

class Correction(_message.Message):
    __slots__ = ("source", "translation", "corrected")
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    TRANSLATION_FIELD_NUMBER: _ClassVar[int]
    CORRECTED_FIELD_NUMBER: _ClassVar[int]
    source: str
    translation: str
    corrected: str
    def __init__(self, source: _Optional[str] = ..., translation: _Optional[str] = ..., corrected: _Optional[str] = ...) -> None: ...

class SubmitFeedbackResponse(_message.Message):
    __slots__ = ("bleu",)
    BLEU_FIELD_NUMBER: _ClassVar[int]
    bleu: float
    def __init__(self, bleu: _Optional[float] = ...) -> None: ...

class CanaryRun(_message.Message):
    __slots__ = ("reference_set", "digest", "source_language_code", "target_language_code", "engine", "model", "model_version", "end_seconds", "bleu", "chrf", "translations")
    REFERENCE_SET_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    SOURCE_LANGUAGE_CODE_FIELD_NUMBER: _ClassVar[int]
    TARGET_LANGUAGE_CODE_FIELD_NUMBER: _ClassVar[int]
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    MODEL_VERSION_FIELD_NUMBER: _ClassVar[int]
    END_SECONDS_FIELD_NUMBER: _ClassVar[int]
    BLEU_FIELD_NUMBER: _ClassVar[int]
    CHRF_FIELD_NUMBER: _ClassVar[int]
    TRANSLATIONS_FIELD_NUMBER: _ClassVar[int]
    reference_set: str
    digest: str
    source_language_code: str
    target_language_code: str
    engine: Engine
    model: str
    model_version: str
    end_seconds: float
    bleu: float
    chrf: float
    translations: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, reference_set: _Optional[str] = ..., digest: _Optional[str] = ..., source_language_code: _Optional[str] = ..., target_language_code: _Optional[str] = ..., engine: _Optional[_Union[Engine, str]] = ..., model: _Optional[str] = ..., model_version: _Optional[str] = ..., end_seconds: _Optional[float] = ..., bleu: _Optional[float] = ..., chrf: _Optional[float] = ..., translations: _Optional[_Iterable[str]] = ...) -> None: ...

class Canary(_message.Message):
    __slots__ = ("latest", "baseline", "difference", "difference_low", "difference_high", "regressions")
    LATEST_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCE_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCE_LOW_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCE_HIGH_FIELD_NUMBER: _ClassVar[int]
    REGRESSIONS_FIELD_NUMBER: _ClassVar[int]
    latest: CanaryRun
    baseline: CanaryRun
    difference: float
    difference_low: float
    difference_high: float
    regressions: _containers.RepeatedCompositeFieldContainer[Regression]
    def __init__(self, latest: _Optional[_Union[CanaryRun, _Mapping]] = ..., baseline: _Optional[_Union[CanaryRun, _Mapping]] = ..., difference: _Optional[float] = ..., difference_low: _Optional[float] = ..., difference_high: _Optional[float] = ..., regressions: _Optional[_Iterable[_Union[Regression, _Mapping]]] = ...) -> None: ...

class Regression(_message.Message):
    __slots__ = ("source", "reference", "baseline", "latest")
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    LATEST_FIELD_NUMBER: _ClassVar[int]
    source: str
    reference: str
    baseline: str
    latest: str
    def __init__(self, source: _Optional[str] = ..., reference: _Optional[str] = ..., baseline: _Optional[str] = ..., latest: _Optional[str] = ...) -> None: ...

class ListCanariesRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListCanariesResponse(_message.Message):
    __slots__ = ("canaries",)
    CANARIES_FIELD_NUMBER: _ClassVar[int]
    canaries: _containers.RepeatedCompositeFieldContainer[Canary]
    def __init__(self, canaries: _Optional[_Iterable[_Union[Canary, _Mapping]]] = ...) -> None: ...

class AcceptBaselineRequest(_message.Message):
    __slots__ = ("reference_set", "source_language_code", "target_language_code", "engine")
    REFERENCE_SET_FIELD_NUMBER: _ClassVar[int]
    SOURCE_LANGUAGE_CODE_FIELD_NUMBER: _ClassVar[int]
    TARGET_LANGUAGE_CODE_FIELD_NUMBER: _ClassVar[int]
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    reference_set: str
    source_language_code: str
    target_language_code: str
    engine: Engine
    def __init__(self, reference_set: _Optional[str] = ..., source_language_code: _Optional[str] = ..., target_language_code: _Optional[str] = ..., engine: _Optional[_Union[Engine, str]] = ...) -> None: ...

class AcceptBaselineResponse(_message.Message):
    __slots__ = ("canaries",)
    CANARIES_FIELD_NUMBER: _ClassVar[int]
    canaries: _containers.RepeatedCompositeFieldContainer[Canary]
    def __init__(self, canaries: _Optional[_Iterable[_Union[Canary, _Mapping]]] = ...) -> None: ...

class Route(_message.Message):
    __slots__ = ("source_language_code", "target_language_code", "model", "model_version")
    SOURCE_LANGUAGE_CODE_FIELD_NUMBER: _ClassVar[int]
    TARGET_LANGUAGE_CODE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    MODEL_VERSION_FIELD_NUMBER: _ClassVar[int]
    source_language_code: str
    target_language_code: str
    model: str
    model_version: str
    def __init__(self, source_language_code: _Optional[str] = ..., target_language_code: _Optional[str] = ..., model: _Optional[str] = ..., model_version: _Optional[str] = ...) -> None: ...

class PutRouteRequest(_message.Message):
    __slots__ = ("route",)
    ROUTE_FIELD_NUMBER: _ClassVar[int]
    route: Route
    def __init__(self, route: _Optional[_Union[Route, _Mapping]] = ...) -> None: ...

class PutRouteResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListRoutesRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListRoutesResponse(_message.Message):
    __slots__ = ("routes",)
    ROUTES_FIELD_NUMBER: _ClassVar[int]
    routes: _containers.RepeatedCompositeFieldContainer[Route]
    def __init__(self, routes: _Optional[_Iterable[_Union[Route, _Mapping]]] = ...) -> None: ...

class DeleteRouteRequest(_message.Message):
    __slots__ = ("source_language_code", "target_language_code")
    SOURCE_LANGUAGE_CODE_FIELD_NUMBER: _ClassVar[int]
    TARGET_LANGUAGE_CODE_FIELD_NUMBER: _ClassVar[int]
    source_language_code: str
    target_language_code: str
    def __init__(self, source_language_code: _Optional[str] = ..., target_language_code: _Optional[str] = ...) -> None: ...

class DeleteRouteResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Record(_message.Message):
    __slots__ = ("tenant", "glossary", "baseline", "route")
    TENANT_FIELD_NUMBER: _ClassVar[int]
    GLOSSARY_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    ROUTE_FIELD_NUMBER: _ClassVar[int]
    tenant: str
    glossary: Glossary
    baseline: CanaryRun
    route: Route
    def __init__(self, tenant: _Optional[str] = ..., glossary: _Optional[_Union[Glossary, _Mapping]] = ..., baseline: _Optional[_Union[CanaryRun, _Mapping]] = ..., route: _Optional[_Union[Route, _Mapping]] = ...) -> None: ...

class ListRecordsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListRecordsResponse(_message.Message):
    __slots__ = ("names",)
    NAMES_FIELD_NUMBER: _ClassVar[int]
    names: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, names: _Optional[_Iterable[str]] = ...) -> None: ...

class GetRecordRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class GetRecordResponse(_message.Message):
    __slots__ = ("record",)
    RECORD_FIELD_NUMBER: _ClassVar[int]
    record: Record
    def __init__(self, record: _Optional[_Union[Record, _Mapping]] = ...) -> None: ...

class PutRecordRequest(_message.Message):
    __slots__ = ("record", "validate_only")
    RECORD_FIELD_NUMBER: _ClassVar[int]
    VALIDATE_ONLY_FIELD_NUMBER: _ClassVar[int]
    record: Record
    validate_only: bool
    def __init__(self, record: _Optional[_Union[Record, _Mapping]] = ..., validate_only: bool = ...) -> None: ...

class PutRecordResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
