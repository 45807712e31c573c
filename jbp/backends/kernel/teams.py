"""Several threads on one member, for when there are fewer members than cores.

All run the same code on the same memory. They divide each loop that writes an array, and wait for one another
before and after it. Each works out single numbers for itself, so all take the same branches.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from jbp.backends.kernel.code import Carried, Code
from jbp.backends.kernel.values import Value

# Every arrival adds 1 to a counter. A thread that has waited long gives up its core to any that need it.
MEETING = """
declare i32 @sched_yield()
define void @meet(ptr %counter, i64 %size) #0 {
start:
  %earlier = atomicrmw add ptr %counter, i64 1 acq_rel
  %meetings = udiv i64 %earlier, %size
  %this = add i64 %meetings, 1
  %goal = mul i64 %this, %size
  br label %look
look:
  %looks = phi i64 [0, %start], [%more, %wait], [%more, %yield]
  %arrived = load atomic i64, ptr %counter acquire, align 8
  %all = icmp uge i64 %arrived, %goal
  br i1 %all, label %done, label %wait
wait:
  %more = add i64 %looks, 1
  %long = icmp ugt i64 %looks, 20000
  br i1 %long, label %yield, label %look
yield:
  call i32 @sched_yield()
  br label %look
done:
  ret void
}"""


class Team(NamedTuple):
    """The counter is at the start of the scratch memory, which starts as zeros."""

    code: Code
    rank: Value
    size: Value

    @contextmanager
    def between_meetings(self) -> Iterator[None]:
        self._meet()
        yield
        self._meet()

    def share(self, count: int, body: Callable[[Value], object]) -> None:
        """This thread's part of `body(n)` for every n below `count`."""
        first, last = ((rank * count).binary("udiv", self.size) for rank in (self.rank, self.rank + 1))

        def one(n: Value, _: Carried) -> None:
            body(n + first)

        with self.code.when(last > first):
            self.code.repeat(last - first, one)

    def _meet(self) -> None:
        self.code.definitions["meet"] = MEETING
        if not self.code.lines or not str(self.code.lines[-1]).startswith("call void @meet"):
            self.code.run("meet", "%scratch", self.size)


@contextmanager
def alone(team: Team | None) -> Iterator[None]:
    """For writing that cannot be divided, which the first thread does."""
    if team is None:
        yield
        return
    with team.between_meetings(), team.code.when(team.rank < 1):
        yield
