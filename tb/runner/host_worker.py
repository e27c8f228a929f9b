"""The program that runs one host case."""

import traceback

from msgengine.tb.runner.order import Order, taking_notes
from msgengine.tb.testkit.run import HostRun


def main() -> None:
    """Run the case that the environment names."""
    order = Order.received()
    run = HostRun(order.name, order.sim, order.seed)
    with taking_notes(run) as notes:
        notes.failure = "the case left its process"
        try:
            order.call(run)
        except Exception as error:
            traceback.print_exc()
            line = traceback.extract_tb(error.__traceback__)[-1].line
            notes.failure = f"{type(error).__name__}: {str(error).strip() or line}"
        else:
            notes.failure = None


if __name__ == "__main__":
    main()
