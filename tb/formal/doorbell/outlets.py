"""The doorbell's output queues have room for all that the executor gives them."""

from amaranth import Cat

from msgengine.hw.abi.link import ANSWER, Answer
from msgengine.hw.config import Config
from msgengine.hw.doorbell.layouts import OUTCOME, STORED_REQUEST, Action
from msgengine.hw.doorbell.outlets import _COMPLETION, _DEPTH
from msgengine.hw.lib.layout import layout_of
from msgengine.tb.formal.doorbell.store import Store, does
from msgengine.tb.formal.harness import Harness, Stuck, implies, ones
from msgengine.tb.formal.library import QueueState
from msgengine.tb.formal.protocols import Channel


class Outlets:
    """`answers` has each queued answer, oldest first, and whether it carries a request."""

    def __init__(self, h: Harness, config: Config, store: Store) -> None:
        self.completions, self.link = Channel(h, "m_axis_t"), Channel(h, "m_axis_link_t")
        self.outcome = outcome = h.view(OUTCOME, "executor.outcome")
        self.completed = completed = QueueState(h, "outlets.completed", _COMPLETION)
        self.taken = taken = QueueState(h, "outlets.taken", STORED_REQUEST)
        answers = QueueState(h, "outlets.answers", layout_of(ANSWER))
        self.answers = [
            (h.wire(valid & item.answer.matches(Answer.SEND, Answer.RECV)), item)
            for valid, item in answers.in_order()
        ]
        carrying = h.wire(Cat(carries for carries, _ in self.answers))
        most_answers = len(self.answers) - 1

        def will(*actions: Action) -> object:
            return store.present & does(store.operation, *actions)

        asked = will(Action.TAKE_SEND, Action.PULL_RECV, Action.REWIND, Action.CLOSE)
        completions = h["outlets.completion_level"]
        h.prove(
            "outlets",
            {
                **completed.sound,
                **taken.sound,
                **answers.sound,
                "completions are counted": completions == completed.level + outcome.completed,
                "a completion has a place": completions + will(Action.STORE, Action.COMPLETE)
                <= _DEPTH,
                "answers are counted": h["outlets.answer_level"] == answers.level,
                "an answer has a place": implies(asked, answers.level < _DEPTH),
                "a notice has a place": answers.level + will(Action.STORE, Action.FLUSH)
                <= most_answers,
                "answers and requests pair up": ones(carrying) == taken.level + outcome.taken,
                "a request has a place": taken.level + outcome.taken <= _DEPTH,
                "a request follows the newest answer": implies(
                    outcome.taken, answers.stored, carrying.bit_select(answers.stored, 1)
                ),
                **completed.never_full,
                **taken.never_full,
                **answers.never_full,
            },
            given=["operations"],
            cover=(completed.level == _DEPTH) & (answers.level >= _DEPTH),
            faults=[Stuck("outlets.room.completion", 1)],
        )
