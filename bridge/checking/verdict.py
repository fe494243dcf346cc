"""The former home of the classes in `answers/verdict.py`."""

from bridge.answers.verdict import Comparison, Event, Flaw, Status, Verdict, verdict_on

__all__ = ["Comparison", "Event", "Flaw", "Status", "Verdict", "verdict_on"]
