"""Our own threads, and the limit on BLAS's."""

from threading import get_ident

import numpy as np  # noqa: F401  (it loads BLAS)
from threadpoolctl import threadpool_info, threadpool_limits

from cellconform._threads import in_threads, serial_blas, side_by_side


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_results_keep_their_order_and_a_worker_starts_no_threads():
    def inner(number):
        return number, set(in_threads(lambda _: get_ident(), range(8))) == {get_ident()}

    assert list(in_threads(inner, (number for number in range(20)))) == [(number, True) for number in range(20)]
    assert side_by_side(get_ident, lambda: inner(1), lambda: inner(2)) == [get_ident(), (1, True), (2, True)]


def test_overlapping_calls_restore_the_threads():
    with threadpool_limits(2, "blas"):
        before, first, second = blas_threads(), serial_blas(), serial_blas()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() <= {1}
        second.__exit__(None, None, None)
        assert blas_threads() == before
