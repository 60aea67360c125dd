"""Print the time and loudest band of each frame from `oscine stream live --publish ADDRESS`.

Usage: python watch_mel.py ADDRESS
"""

import json
import sys

import numpy as np
import zmq

socket = zmq.Context().socket(zmq.SUB)
socket.connect(sys.argv[1])
socket.subscribe(b"mel")
while True:
    _, text, payload = socket.recv_multipart()
    header = json.loads(text)
    assert header["version"] == 1
    for row, frame in enumerate(np.frombuffer(payload, "<f4").reshape(-1, header["bands"])):
        time_s = header["time_s"] + row * header["bin_s"]
        print(f"{time_s:.4f} s: band {frame.argmax()} at {frame.max():.2f}", flush=True)
