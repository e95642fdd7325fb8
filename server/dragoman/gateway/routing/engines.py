"""The kinds of engine, which the gateway knows only as the API's names for them."""

from dragoman.v1.translation_pb2 import ENGINE_AUTO, ENGINE_UNSPECIFIED, Engine

ANY_ENGINE = ENGINE_UNSPECIFIED, ENGINE_AUTO  # what a request says to leave the choice open
ENGINES: list[Engine] = [each for each in Engine.values() if each not in ANY_ENGINE]  # type: ignore[misc]


def engine_name(engine: Engine) -> str:
    return Engine.Name(engine).removeprefix("ENGINE_").lower()
