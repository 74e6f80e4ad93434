// cpp-httplib's pool of threads serves two clients, over the loopback interface.
#include "workload.h"

#include <httplib.h>

static const char host[] = "127.0.0.1";
static const char last_line[] = "end\n";

static void list_parameters(const httplib::Request &request, httplib::Response &response)
{
    std::string text = request.matches[1];

    for (const auto &parameter : request.params)
        text += parameter.first + " is " + parameter.second + "\n";
    response.set_content(text + last_line, "text/plain");
}

static std::string make_request()
{
    std::string target = "/users/1234/orders?sort=date";
    std::string headers = "Host: localhost\r\n";

    for (int i = 0; i < 20; i++) {
        target += "&field" + std::to_string(i) + "=some%20value%2C" + std::to_string(i * 7919);
        headers += "X-Header-" + std::to_string(i) + ": one of several values\r\n";
    }
    return "GET " + target + " HTTP/1.1\r\n" + headers + "\r\n";
}

// A request is one write, so the server reads each in the same pieces.
static void be_client(int port, int requests)
{
    const std::string request = make_request();
    sockaddr_in address = {AF_INET, htons(static_cast<uint16_t>(port)), {inet_addr(host)}, {}};
    int connection = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(connection, reinterpret_cast<sockaddr *>(&address), sizeof(address)) != 0)
        std::abort();

    for (int i = 0; i < requests; i++) {
        char reply[8192];
        if (write(connection, request.data(), request.size()) < 0)
            std::abort();

        for (size_t size = 0; !memmem(reply, size, last_line, sizeof(last_line) - 1);) {
            ssize_t more = read(connection, reply + size, sizeof(reply) - size);
            if (more <= 0)
                std::abort();
            size += static_cast<size_t>(more);
        }
    }
    close(connection);
}

void workload(int rounds)
{
    httplib::Server server;

    server.Get(R"(/users/(\d+)/orders)", list_parameters);
    server.set_tcp_nodelay(true);
    server.set_keep_alive_max_count(static_cast<size_t>(rounds));

    int port = server.bind_to_any_port(host);
    std::thread listener([&server] { server.listen_after_bind(); });
    std::thread other_client(be_client, port, rounds);
    be_client(port, rounds);
    other_client.join();
    server.stop();
    listener.join();
}
