"""What all the neural models of one worker share: the device, its threads and the KV cache."""

from dragoman.neural.backends.devices import Device
from dragoman.neural.search.kv_slots import KvSlots
from dragoman.neural.search.per_core import CoreThreads
from dragoman.worker.engine import MAX_BATCHES, MAX_WORKER_BATCHES
from dragoman.worker.settings import DeviceSettings


class SharedResources:
    """Lets a further model cost only its weights. All who use it must step from one thread."""

    def __init__(self, settings: DeviceSettings) -> None:
        self.device = Device(settings)
        self.core_threads = CoreThreads(self.device.threads)
        self._slots = KvSlots()

    def kv_slots(self) -> tuple[KvSlots, int]:
        """The allocator for a model's KV cache, and how many batches may draw on it at once."""
        if self.device.shares_kv_cache:
            return self._slots, MAX_WORKER_BATCHES
        return KvSlots(), MAX_BATCHES

    def close(self) -> None:
        self.core_threads.close()
        self.device.close()
