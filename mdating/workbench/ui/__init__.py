"""The user interface, built with NiceGUI.

Interactions that must not wait for the server run in the browser, in Vue components: `app_shell.js`,
`upload_queue.js`, `page_table.js` and `scan_viewer.js`. Python refers to their props, events and methods by name.

`main_window`, `dialogs` and `widgets` do not import torch, so the page table is shown while the model is loading.
"""
