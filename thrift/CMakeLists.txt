add_library(ps_thrift INTERFACE)
