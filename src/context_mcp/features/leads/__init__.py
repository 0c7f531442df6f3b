"""What the prompt hook pushes: a lead to a section when one plainly bears on the prompt, and otherwise nothing.

`finding` is the way in. It has `prompts` separate what the person said from what they pasted, ranks the documents
that `exclusions` admits, and has `judgement` decide on each section. `source_leads` does the same for the
sources that push. `wording` writes the leads, and `silence` tells a person why there are none.
"""
