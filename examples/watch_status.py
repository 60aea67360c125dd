"""Print the state, delay and faults of `oscine stream live --publish ADDRESS`.

Usage: python watch_status.py ADDRESS
"""

import json
import sys

import zmq

socket = zmq.Context().socket(zmq.SUB)
socket.connect(sys.argv[1])
socket.subscribe(b"status")
while True:
    status = json.loads(socket.recv_multipart()[1])
    assert status["version"] == 1
    faults = {name: count for name, count in status["faults"].items() if count}
    print(status["state"], f"{status['delay_ms']['total']} ms", faults, flush=True)
