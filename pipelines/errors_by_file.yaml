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
    - type: WriteToJson
      name: WriteCounts
      input: Combine
      config:
        path: {{ (output ~ "-counts.json") | tojson }}
    - type: MapToFields
      input: Read.failures
      config:
        fields:
          kind: kind
          line_number: line_number
          message: message
    - type: WriteToJson
      name: WriteFailures
      input: MapToFields
      config:
        path: {{ (output ~ "-failures.json") | tojson }}

providers:
  - type: python
    config: {}
    transforms:
      ReadFromTextStream: beam_textstream.yaml_provider.read_from_text_stream
      ReadAllFromTextStream: beam_textstream.yaml_provider.read_all_from_text_stream
