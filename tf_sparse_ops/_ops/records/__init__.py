"""What a record of an op is, how the records are found, and what their examples run on.

The records themselves lie beside their ops: `boxes/nms_record.py` is that of `boxes/nms.py`.
"""
