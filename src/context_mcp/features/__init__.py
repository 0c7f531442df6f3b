"""Layer 3: one package for each feature.

Code outside a feature imports only its `api` module. A hook on a tool event uses its `events` module instead, which
imports nothing heavy. A feature may use `core` and the layers below it, and another feature's `api` or `events`.

Three modules here are shared by features: `jobs` (locks for unattended work), `sections` (the text that a setting
names) and `policy_checks` (mistakes in the settings of rules, briefs, actions and nudges).
"""
