- id: keyward-lint
  name: keyward lint
  description: Find hand-written Redis keys and dangerous commands
  entry: keyward lint
  language: python
  types_or: [rust, java, python, go, ts, tsx, javascript, jsx]
  require_serial: true

- id: keyward-check
  name: keyward check
  description: Check the key schema
  entry: keyward check
  language: python
  types: [toml]
  pass_filenames: false

- id: keyward-generate
  name: keyward generate
  description: Fail when a generated file is stale. Give the target and the file as args
  entry: keyward generate --check
  language: python
  always_run: true
  pass_filenames: false
