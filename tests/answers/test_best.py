import dataclasses
import pickle

import pytest

import bridge
from bridge.chapter import weather
from bridge.core.codes import Codes


def test_a_path_is_named_when_it_is_first_read(monkeypatch):
    model, week = weather()
    calls, named = [], Codes.named
    monkeypatch.setattr(Codes, "named", lambda codes, positions: calls.append(1) or named(codes, positions))
    best = bridge.most_probable(model, week)
    assert best.log_weight < 0 and not calls
    assert type(best.states) is list and best.states is best.states and len(calls) == 1


@pytest.mark.parametrize("copy", [lambda best: pickle.loads(pickle.dumps(best)), dataclasses.replace])
def test_an_unread_path_is_the_same_value_as_a_read_one(copy):
    read = bridge.explanations(weather()[0], 1, weather()[1])[0]
    unread = copy(bridge.most_probable(*weather()))
    assert unread == bridge.Best(list(read.states), unread.log_weight)
    with pytest.raises(dataclasses.FrozenInstanceError):
        unread.states = []
