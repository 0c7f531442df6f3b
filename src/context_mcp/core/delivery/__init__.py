"""Every text that reaches a model is written, fitted to its budget, counted and recorded here.

- `sender`: `ReplySender.deliver`, the one way out. It hands an `Allowance` to a function that returns a `Draft`.
- `allowance`, `budgets`, `arguments`: the limits on a reply and on a call.
- `route_reply`, `manifest_reply`, `page_reply`: the wording of the three tools' replies.
- `quotations`, `section_summary`, `edition_notes`, `excerpt`, `several_pages`: the parts of those replies.
- `reply`: what the caller gets back.
- `outside_reads`: the record of tokens that reached a model by another way.
"""
