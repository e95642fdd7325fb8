"""The peer of the whole service: a plain gRPC server that hands each call to CTranslate2."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import sentencex

from benchmarks.translators import CTranslate2
from dragoman.v1 import translation_pb2 as api
from dragoman.v1 import translation_pb2_grpc as stubs


class Service(stubs.TranslationServiceServicer):
    def __init__(self, translator):
        self._translator = translator

    def Translate(self, request, context):
        results = []
        for text in request.texts:
            sentences = self._translator.translate(list(sentencex.segment("en", text)), 4)
            results.append(api.Result(translation=api.Translation(text=" ".join(sentences))))
        return api.TranslateResponse(results=results)


def main(model, converted, threads, replicas, packed):
    settings = int(threads), int(replicas), 32, bool(int(packed))
    server = grpc.server(ThreadPoolExecutor(64))
    service = Service(CTranslate2(Path(model), Path(converted), *settings))
    stubs.add_TranslationServiceServicer_to_server(service, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(f"gRPC on 127.0.0.1:{port}", file=sys.stderr, flush=True)
    server.wait_for_termination()


if __name__ == "__main__":
    main(*sys.argv[1:])
