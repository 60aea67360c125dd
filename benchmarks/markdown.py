"""Tables in the form that docs/figures.md has them, printed as their rows come."""


def print_table(rows):
    for number, row in enumerate(rows):
        print("| " + " | ".join(map(cell_text, row)) + " |", flush=True)
        if number == 0:
            print("|---" * len(row) + "|")
    print()


def cell_text(cell):
    if isinstance(cell, str):
        return cell
    return f"{cell:.0f}" if cell >= 10 else f"{cell:.1f}" if cell >= 1 else f"{cell:.2g}"
