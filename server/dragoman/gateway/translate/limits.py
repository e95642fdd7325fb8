"""The limits on the size of a request."""

from collections.abc import Sequence

from dragoman.gateway.errors import RefusalError, invalid
from dragoman.gateway.settings import GatewaySettings
from dragoman.v1 import translation_pb2 as api


class SizeLimits:
    """Checks a request's texts against the gateway's settings, before any work is done."""

    def __init__(self, settings: GatewaySettings) -> None:
        self._settings = settings

    def check(self, texts: Sequence[str]) -> dict[int, api.Result]:
        """Refuses a request that is too large, and gives an error for each text that is."""
        settings = self._settings
        if len(texts) > settings.max_texts:
            raise invalid(
                "TOO_MANY_TEXTS",
                f"The request has {len(texts)} texts and the limit is {settings.max_texts}; "
                "send fewer, or use StreamTranslate.",
            )
        sizes, limit = list(map(len, map(str.encode, texts))), settings.max_text_bytes
        if sum(sizes) > settings.max_request_bytes:
            raise invalid(
                "REQUEST_TOO_LARGE",
                f"The request has {sum(sizes)} bytes of text and the limit is "
                f"{settings.max_request_bytes}; send it in parts.",
            )
        message = "The text has {} bytes and the limit is {}; split it."
        return {
            index: api.Result(
                error=invalid("TEXT_TOO_LARGE", message.format(size, limit)).as_message()
            )
            for index, size in enumerate(sizes)
            if size > limit
        }

    def texts_of(self, sections: Sequence[api.Section]) -> list[str]:
        """A section cannot do without any of its texts, so one that is too large fails the call."""
        counted = [text for section in sections for text in section.texts or [""]]
        if too_large := list(self.check(counted).values()):
            raise RefusalError.from_message(too_large[0].error)
        return [text for section in sections for text in section.texts]
