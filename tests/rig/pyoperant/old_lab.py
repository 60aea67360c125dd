"""Folders as pyoperant leaves them, written here with the `csv` module."""

import csv
import json
from datetime import datetime, timedelta

import numpy as np
import soundfile

HEADER = "session,index,type_,stimulus,class_,response,correct,rt,reward,punish,time".split(",")  # noqa: SIM905
OLD_STIMULI = "/home/bird/opdat/B7/Stimuli"


def trial(label="L", response="left", **changes):
    answered = response != "none"
    correct = response[0].upper() == label
    return {
        "session": 1,
        "type_": "normal",
        "stimulus": f"{OLD_STIMULI}/{'a' if label == 'L' else 'b'}.wav",
        "class_": label,
        "response": response,
        "correct": correct if answered else "",
        "rt": 0.5 if answered else "",
        "reward": correct,
        "punish": answered and not correct,
    } | changes


def write_trials(folder, trials, start="2020-03-02 09:00:00", bird="B7", step_s=10.000123):
    begun = datetime.fromisoformat(start)
    folder.mkdir(exist_ok=True, parents=True)
    path = folder / f"{bird}_trialdata_{begun:%Y%m%d%H%M%S}.csv"
    with path.open("w", newline="") as file:
        names = dict.fromkeys([*HEADER, *(name for each in trials for name in each)])
        writer = csv.DictWriter(file, names)
        writer.writeheader()
        for index, each in enumerate(trials):
            time = begun + timedelta(seconds=index * step_s)
            writer.writerow({"index": index, "time": time} | each)
    return path


def block(queue="random", conditions="La Rb", **keys):
    listed = [{"class": pair[0], "stim_name": pair[1]} for pair in conditions.split()]
    return {"queue": queue, "conditions": listed, **keys}


def design(**blocks):
    return {"blocks": blocks, "order": list(blocks)}


def classes(left="L", right="R"):
    values = {"reward_value": 3.0, "punish_value": 7.0}
    return {left: {"component": "left", **values}, right: {"component": "right", **values}}


def write_config(folder, name="config.json", **changes):
    config = {
        "stim_path": OLD_STIMULI,
        "stims": {name: f"{name}.wav" for name in "abcde"},
        "classes": classes(),
        "block_design": design(default=block()),
        "response_win": 4.0,
        "intertrial_min": 1.5,
        "correction_trials": False,
        "light_schedule": [["08:00", "20:00"]],
    } | changes
    folder.mkdir(exist_ok=True, parents=True)
    (folder / name).write_text(json.dumps(config))


def write_sounds(folder):
    folder.mkdir(exist_ok=True, parents=True)
    for number, name in enumerate("abcde", 1):
        soundfile.write(folder / f"{name}.wav", 0.1 * np.sin(np.arange(4000) * number / 9), 16000)
