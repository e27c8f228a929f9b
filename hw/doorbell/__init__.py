"""The doorbell unit: one NIC's store of RDMA requests, and the queues of its QPs."""
