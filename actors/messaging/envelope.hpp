#pragma once

#include <caf/mailbox_element.hpp>

#ifdef __SANITIZE_THREAD__
extern "C" void AnnotateIgnoreWritesBegin(const char* file, int line);
extern "C" void AnnotateIgnoreWritesEnd(const char* file, int line);
#endif

namespace actorflow {

/// CAF reads an envelope before a handler can tell the thread sanitizer that it may, so the
/// sanitizer does not see it being written. What its message points to is still checked.
template <class Content>
caf::mailbox_element_ptr envelope(Content content) {
#ifdef __SANITIZE_THREAD__
  AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
#endif
  auto made = caf::make_mailbox_element(nullptr, caf::make_message_id(), {}, std::move(content));
#ifdef __SANITIZE_THREAD__
  AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
#endif
  return made;
}

}  // namespace actorflow
