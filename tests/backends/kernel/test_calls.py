"""How a round's members are shared among threads, and how a kernel is freed."""

import gc
import weakref

from hypothesis import given
from hypothesis import strategies as st

from jbp.backends.kernel import processor
from jbp.backends.kernel.calls import _tiles
from jbp.backends.kernel.plan import Plan


@given(st.integers(1, 10**5), st.sampled_from([1, 8, 64]), st.integers(1, 64), st.floats(0.01, 1e7))
def test_tiles_are_whole_vectors_that_shrink_and_hold_each_member_once(members, lanes, workers, pace):
    tiles = list(_tiles(Plan(lanes, workers, 1, pace), members, steps=10))
    assert [n for first, count in tiles for n in range(first, first + count)] == list(range(members))
    assert all(first % lanes == 0 for first, _ in tiles)
    counts = [count for _, count in tiles]
    assert counts == sorted(counts, reverse=True)


def test_a_kernel_that_is_freed_in_a_cycle_does_not_crash():
    """As when a notebook lets go of an interrupted run's traceback."""
    text = "define void @work(ptr %scratch, ptr %arguments) #0 { ret void }"
    cycle = [processor.loaded(text, processor.host())]
    cycle.append(cycle)
    function = weakref.ref(cycle[0])
    del cycle
    gc.collect()
    assert function() is None
