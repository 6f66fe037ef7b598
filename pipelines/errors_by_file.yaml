# Counts the lines that mention ERROR in each file, and writes unreadable lines aside.
#
#   python -m apache_beam.yaml.main --yaml_pipeline_file=pipelines/errors_by_file.yaml \
#     --jinja_variables='{"input": "logs/*", "output": "out/errors"}'
pipeline:
  transforms:
    - type: ReadFromTextStream
      name: Read
      config:
        path: {{ input | tojson }}
        error_handling:
          output: failures
    - type: Filter
      input: Read
      config:
        language: python
        keep: "'ERROR' in text"
    - type: Combine
      input: Filter
      config:
        group_by: path
        combine:
          errors:
            value: line_number
            fn: count
    - type: WriteToTextStream
      name: WriteCounts
      input: Combine
      config:
        path: {{ (output ~ "-counts.jsonl") | tojson }}
    - type: WriteToTextStream
      name: WriteFailures
      input: Read.failures
      config:
        path: {{ (output ~ "-failures.jsonl") | tojson }}

providers:
  - type: python
    config: {}
    transforms:
      ReadFromTextStream: beam_textstream.yaml_provider.read_from_text_stream
      ReadAllFromTextStream: beam_textstream.yaml_provider.read_all_from_text_stream
      WriteToTextStream: beam_textstream.yaml_provider.write_to_text_stream
