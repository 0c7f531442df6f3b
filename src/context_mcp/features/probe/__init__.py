"""Find out why a client's agent gets nothing, by doing what the client does. This is `status --probe`.

- `report`: what is found, as text and as JSON.
- `commands`: the words, folder and variables with which a client starts its server and its hooks.
- `own_program`: whether a command in the repository's settings is ours, and so may be run.
- `trials`: running those commands against a store that is then thrown away.
- `settings`: what is wrong with an installation as it is written.
- `calls`: what the client's last real calls show.
- `probing`: all of that, for each installation.
"""
