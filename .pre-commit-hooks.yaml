# The hooks call the `npml` on the PATH. An environment of their own would hold a second torch.
- id: npml-check
  name: npml check
  description: Report every error in scripts and their data.
  entry: npml check --
  language: system
  files: \.npm$
- id: npml-fmt
  name: npml fmt
  description: Give scripts the one layout.
  entry: npml fmt --
  language: system
  files: \.npm$
- id: npml-verify
  name: npml verify
  description: Check that the locks and stored reports still hold.
  entry: npml verify
  args: [.]
  language: system
  # Any file may be a study's data, and a commit that only deletes a record names no file.
  always_run: true
  pass_filenames: false
