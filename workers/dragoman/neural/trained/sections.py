"""Reads a whole section with a trained network: its topic, and its context for the decoder."""

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from dragoman.base.errors import SetupError
from dragoman.jobs.job_pb2 import Job, Output, Reply
from dragoman.neural.loading.checkpoint import Checkpoint
from dragoman.neural.loading.tokenizer import Tokenizer, from_sentencepiece
from dragoman.neural.trained.description import END, VOCABULARY_FILE, WINDOW, Description
from dragoman.neural.trained.network import Network
from dragoman.v1.translation_pb2 import Hypothesis

_SENTENCES_AT_ONCE = 16


class SectionModel:
    """Reads sections. It runs in float32 on the CPU, since it reads each section only once."""

    def __init__(self, checkpoint: Checkpoint, threads: int) -> None:
        self.description = Description.of(checkpoint.config, checkpoint.folder)
        self._tokenizer = Tokenizer(from_sentencepiece(checkpoint.folder / VOCABULARY_FILE))
        self._network = Network(self.description)
        weights = {name: torch.tensor(checkpoint.read(name)) for name in self._network.state_dict()}
        try:
            self._network.load_state_dict(weights)
        except RuntimeError as error:
            raise SetupError(
                f"The weights in {checkpoint.folder} do not fit its config.json; copy it again."
            ) from error
        torch.set_num_threads(threads)

    @torch.inference_mode()
    def read(self, job: Job) -> Reply:
        """The job's text has a sentence on each line."""
        network, lines = self._network, job.text.split("\n")
        rows = [torch.tensor([*self._tokenizer.encode(x)[: WINDOW - 1], END]) for x in lines]
        sentences = torch.empty(len(rows), self.description.shape.width)
        for some in torch.tensor(list(map(len, rows))).argsort().split(_SENTENCES_AT_ONCE):
            tokens = pad_sequence([rows[index] for index in some], batch_first=True)
            sentences[some] = network.sections.words(network.encode(tokens))
        [vector] = network.sections(sentences, [len(rows)], 0.0)
        score, topic = network.sections.topics(vector).log_softmax(0).max(0)
        output = Output(hypotheses=[Hypothesis(text=self.description.topics[topic], score=score)])
        if self.description.target:
            output.context = np.asarray(network.context(vector), "<f4").tobytes()
        return Reply(id=job.id, output=output, source_tokens=sum(map(len, rows)))
