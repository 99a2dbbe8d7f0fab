from ctxmode_llamaindex.clients import for_model as for_model
