"""`plan run`: work through a plan unattended, with a fresh agent for each step.

`runner` has the loop and the reviews, `agent` starts the process, `prompts` writes what it is sent, and `report`
sums up the run.
"""
