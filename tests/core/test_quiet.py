import logging
import threading
import warnings

from bridge.core.quiet import quiet


def chatter(text):
    warnings.warn(text, stacklevel=1)
    logging.getLogger("pymc.sampling").error(text)


def test_only_the_quiet_thread_is_silenced_and_nothing_outlives_it(caplog):
    inside, may_leave = threading.Event(), threading.Event()

    def library_call():
        with quiet():
            chatter("from the library")
            inside.set()
            may_leave.wait(10)
            chatter("from the library, later")

    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("always")
        before = list(warnings.filters), logging.getLogRecordFactory(), logging.root.manager.disable
        worker = threading.Thread(target=library_call)
        with quiet():  # entered first and left first, so the two blocks overlap without nesting
            worker.start()
            inside.wait(10)
        chatter("from the user")
        may_leave.set()
        worker.join()
        assert (warnings.filters, logging.getLogRecordFactory(), logging.root.manager.disable) == before
    assert [str(each.message) for each in shown] == caplog.messages == ["from the user"]
