// Downloads, through the curl program. Linking libcurl would slow every start.
#pragma once

#include <string>

namespace kindling {

/// The body of an http or https URL, up to 2 GiB. `token`, if any, is sent as a bearer token to
/// that URL's host alone. Throws Error.
std::string download(const std::string& url, const std::string& token = "");

}  // namespace kindling
