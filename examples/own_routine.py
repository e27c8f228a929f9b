"""Run a C routine of your own on an engine's RISC-V core. It needs the `firmware` extra."""

from pathlib import Path

import numpy as np

from msgengine import Cluster, DeviceError, Subgraph, compile_firmware

CHECKSUM = 0x100
WORDS = np.arange(200, dtype=np.uint32) << 24


def main() -> None:
    firmware = compile_firmware(Path(__file__).with_name("checksum.c"))
    with Cluster(ranks=1, engines=1) as cluster:
        driver = cluster.driver
        driver.load_firmware(firmware)
        data, total = driver.allocate(0, WORDS.nbytes), driver.allocate(0, 8)
        data.write(WORDS)
        stream = driver.stream()

        for cycle_limit in (1_000, 100_000):
            code = Subgraph()
            code.call(CHECKSUM, data.addr, WORDS.size, total.addr, cycle_limit=cycle_limit)
            stream.submit(stream.load({0: code}))
            try:
                stream.wait()
            except DeviceError as error:
                print(f"In {cycle_limit:,} cycles: {error}")
            else:
                print(f"In {cycle_limit:,} cycles: the total is {total.read(np.uint64)[0]:#x}")


if __name__ == "__main__":
    main()
