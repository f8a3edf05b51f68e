#include "gnmi/grpc/call.h"

#include <grpc/byte_buffer_reader.h>

#include "base/owned.h"

namespace whystall::gnmi {
namespace {

std::string_view view_of(const grpc_slice& slice) {
  return {reinterpret_cast<const char*>(GRPC_SLICE_START_PTR(slice)), GRPC_SLICE_LENGTH(slice)};
}

grpc_slice copy_of(std::string_view text) {
  return grpc_slice_from_copied_buffer(text.data(), text.size());
}

}  // namespace

Call::Call(grpc_channel* channel, grpc_completion_queue* queue, Connection::Receiver receiver)
    : call_(grpc_channel_create_call(channel, nullptr, GRPC_PROPAGATE_DEFAULTS, queue,
                                     grpc_slice_from_static_string("/gnmi.gNMI/Subscribe"), nullptr,
                                     gpr_inf_future(GPR_CLOCK_MONOTONIC), nullptr)),
      receiver_(std::move(receiver)) {}

Call::~Call() {
  grpc_call_unref(call_);
  for (const grpc_metadata& header : headers_) grpc_slice_unref(header.value);
  grpc_byte_buffer_destroy(request_);
  grpc_metadata_array_destroy(&their_headers_);
  grpc_metadata_array_destroy(&trailers_);
  grpc_slice_unref(details_);
}

// We never close our half of the stream, since some switches then end the subscription.
void Call::start(const Headers& headers, const std::string& request) {
  for (const auto& [name, value] : headers)
    headers_.push_back({grpc_slice_from_static_string(name), copy_of(value)});
  grpc_slice bytes = copy_of(request);
  request_ = grpc_raw_byte_buffer_create(&bytes, 1);
  grpc_slice_unref(bytes);
  begin(
      {{.op = GRPC_OP_SEND_INITIAL_METADATA,
        .data = {.send_initial_metadata = {headers_.size(), headers_.data()}}},
       {.op = GRPC_OP_SEND_MESSAGE, .data = {.send_message = {request_}}},
       {.op = GRPC_OP_RECV_INITIAL_METADATA, .data = {.recv_initial_metadata = {&their_headers_}}}},
      nullptr);
  begin({{.op = GRPC_OP_RECV_STATUS_ON_CLIENT,
          .data = {.recv_status_on_client = {&trailers_, &code_, &details_}}}},
        &Call::on_status);
}

void Call::read_next() {
  if (std::exchange(may_read_, false))
    begin({{.op = GRPC_OP_RECV_MESSAGE, .data = {.recv_message = {&message_}}}}, &Call::on_message);
}

void Call::abandon() {
  receiver_ = nullptr;
  grpc_call_cancel(call_, nullptr);
}

void Call::begin(std::initializer_list<grpc_op> steps, Then then) {
  auto* operation = new Operation{shared_from_this(), then};  // the queue's, until `complete`
  if (grpc_call_start_batch(call_, steps.begin(), steps.size(), operation, nullptr) == GRPC_CALL_OK)
    return;
  delete operation;
  ending_ = {GRPC_STATUS_INTERNAL, {}};
}

void Call::complete(void* tag) {
  const std::unique_ptr<Operation> operation(static_cast<Operation*>(tag));
  if (operation->then) (*operation->call.*operation->then)();
}

// With no message the stream is over, and its status follows.
void Call::on_message() {
  const Owned<grpc_byte_buffer, grpc_byte_buffer_destroy> message(std::exchange(message_, nullptr));
  grpc_byte_buffer_reader reader;
  if (!message || !receiver_ || grpc_byte_buffer_reader_init(&reader, message.get()) == 0) return;
  const grpc_slice bytes = grpc_byte_buffer_reader_readall(&reader);
  grpc_byte_buffer_reader_destroy(&reader);
  may_read_ = true;
  receiver_(view_of(bytes));
  grpc_slice_unref(bytes);
}

void Call::on_status() { ending_ = {code_, std::string(view_of(details_))}; }

}  // namespace whystall::gnmi
