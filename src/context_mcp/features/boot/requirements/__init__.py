"""Whether the commands, variables and servers that manifests require are there."""
