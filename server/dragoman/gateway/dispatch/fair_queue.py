"""Decides whose job goes to the workers next, when there are more than they can hold."""

import itertools
from collections import OrderedDict, defaultdict
from collections.abc import Hashable, Iterator
from typing import Generic, NamedTuple, TypeVar

from dragoman.v1.translation_pb2 import PRIORITY_BULK, PRIORITY_INTERACTIVE, Priority

Item = TypeVar("Item", bound=Hashable)
_Calls = OrderedDict[Hashable, OrderedDict[Item, None]]  # the items of each, in order

_TURNS = [PRIORITY_INTERACTIVE] * 4 + [PRIORITY_BULK]


class Owner(NamedTuple):
    """Whose share of the workers a job is counted against."""

    priority: Priority
    tenant: str
    call: Hashable


class FairQueue(Generic[Item]):
    """A round robin among priorities by weight, then among tenants, and then among their calls.

    The items of one call leave in the order in which they came.
    """

    def __init__(self) -> None:
        self._owners: dict[Item, Owner] = {}
        self._tenants: defaultdict[Priority, OrderedDict[str, _Calls[Item]]]
        self._tenants = defaultdict(OrderedDict)
        self._turns = itertools.cycle(_TURNS)

    def __len__(self) -> int:
        return len(self._owners)

    def __iter__(self) -> Iterator[Item]:
        return iter(self._owners)

    def add(self, item: Item, owner: Owner) -> None:
        calls = self._tenants[owner.priority].setdefault(owner.tenant, OrderedDict())
        calls.setdefault(owner.call, OrderedDict())[item] = None
        self._owners[item] = owner

    def discard(self, item: Item) -> None:
        if (owner := self._owners.pop(item, None)) is None:
            return
        tenants = self._tenants[owner.priority]
        calls = tenants[owner.tenant]
        del calls[owner.call][item]
        if not calls[owner.call]:
            del calls[owner.call]
        if not calls:
            del tenants[owner.tenant]

    def pop(self) -> Item:
        """Takes out the item whose turn it is."""
        if not self._owners:
            raise IndexError("the queue is empty")
        tenants = next(self._tenants[each] for each in self._turns if self._tenants[each])
        tenant, calls = next(iter(tenants.items()))
        call, items = next(iter(calls.items()))
        tenants.move_to_end(tenant)
        calls.move_to_end(call)
        self.discard(item := next(iter(items)))
        return item
