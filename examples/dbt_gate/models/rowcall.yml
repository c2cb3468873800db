version: 2
sources:
  - name: rowcall
    schema: public # where the audit tables are
    tables:
      - name: daily_recon
