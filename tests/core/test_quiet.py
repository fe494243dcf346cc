import logging
import threading
import warnings

from bridge.core.quiet import quiet

OF_LIBRARY, OF_USER = logging.getLogger("pymc.sampling"), logging.getLogger("analysis")


def warn_from(module, text):
    warnings.warn_explicit(text, UserWarning, f"{module}.py", 1, module)


def test_only_the_libraries_are_silenced(caplog):
    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("always")
        with quiet():
            warn_from("pymc.sampling", "from the library")
            OF_LIBRARY.error("from the library")
            warn_from("analysis", "from the user")
            OF_USER.error("from the user")
    assert [str(each.message) for each in shown] == caplog.messages == ["from the user"]


def test_other_threads_still_log_and_nothing_outlives_the_last(caplog):
    inside, may_leave = threading.Event(), threading.Event()

    def library_call():
        with quiet():
            inside.set()
            may_leave.wait(10)
            warn_from("pymc.sampling", "in our call")
            OF_LIBRARY.error("in our call")

    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("always")
        before, worker = list(warnings.filters), threading.Thread(target=library_call)
        with quiet():  # entered first and left first, so the two blocks overlap without nesting
            worker.start()
            inside.wait(10)
        OF_LIBRARY.error("in the user's call")
        may_leave.set()
        worker.join()
        warn_from("pymc.sampling", "in the user's call")
        assert warnings.filters == before
    assert [str(each.message) for each in shown] == caplog.messages == ["in the user's call"]
