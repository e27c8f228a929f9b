"""Proves from the encoded WQEs of all ranks that a job is right in every legal order.

`program` decodes the WQEs and `static` checks each on its own. `machine` then runs them once, with
no data, and works out what must have ended before each starts. From that, `hazards` finds races,
`semaphores` what a WAIT proves, `contents` where each byte came from, and `deadlock` who waits for
whom. docs/verify.md says what is proved.
"""
