import time
from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_info

from rubricmill.stages.shared.leaks.blas import one_thread


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_callers_that_overlap_leave_the_process_its_own_number_of_threads():
    @one_thread()
    def product(seconds):
        time.sleep(seconds)
        return min(blas_threads())

    before = blas_threads()
    with ThreadPoolExecutor(2) as callers:
        assert list(callers.map(product, [0.05, 0.2])) == [1, 1]
    assert blas_threads() == before
