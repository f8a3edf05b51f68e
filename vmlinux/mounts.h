// The types of the NFS and FUSE clients, which are often in modules. See vmlinux.h.
#pragma once

#include "net.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct __kernel_sockaddr_storage {
  unsigned short ss_family;
};
struct xprt_class {
  int ident;
};
struct rpc_xprt {
  struct __kernel_sockaddr_storage addr;
  const struct xprt_class* xprt_class;
  struct net* xprt_net;
};
struct sock_xprt {  // starts with its rpc_xprt
  struct sock* inet;
};
struct rpc_procinfo {
  const char* p_name;
};
struct rpc_message {
  const struct rpc_procinfo* rpc_proc;
};
struct rpc_task {
  struct rpc_message tk_msg;
  struct rpc_clnt* tk_client;
  struct rpc_xprt* tk_xprt;
};
struct nfs_server {
  struct rpc_clnt* client;
};
struct nfs_pgio_header {
  struct inode* inode;
};

struct fuse_in_header {
  __u32 opcode;
};
struct fuse_conn {
  __u32 dev;
};
struct fuse_mount {
  struct fuse_conn* fc;
};
struct fuse_chan {
  struct fuse_conn* conn;
};
struct fuse_req {
  struct {
    struct fuse_in_header h;
  } in;
  struct fuse_mount* fm;  // one of these two
  struct fuse_chan* chan;
};

#pragma clang attribute pop
