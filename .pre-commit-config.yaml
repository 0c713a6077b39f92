repos:
  - repo: local
    hooks:
      - { id: ruff, name: ruff check, entry: uv run ruff check, language: system, types: [python] }
      - { id: format, name: ruff format, entry: uv run ruff format, language: system, types: [python] }
      - { id: mypy, name: mypy, entry: uv run mypy, language: system, pass_filenames: false }
      - { id: deptry, name: deptry, entry: uv run deptry src, language: system, pass_filenames: false }
