"""The manual's table of clients, from the scenarios and limits that `test_scenarios.py` holds them to."""

from real_clients import drivers
from real_clients.scenarios import SCENARIOS


def table():
    """Return Markdown: a row for each scenario, a column for each client, and a numbered note for each limit."""
    clients = [drivers.load(name) for name in drivers.NAMES]
    rows, notes = [["", *(client.TITLE for client in clients)], ["-"] * (len(clients) + 1)], []
    for name, scenario in SCENARIOS.items():
        rows.append([scenario.title])
        for client in clients:
            if name in client.LIMITS:
                notes.append(f"{len(notes) + 1}. {client.TITLE}: {client.LIMITS[name]}")
            rows[-1].append(f"partly ({len(notes)})" if name in client.LIMITS else "yes")
    return "\n".join([*(f"|{'|'.join(row)}|" for row in rows), "", *notes]).rstrip()
