package duemq.grpc;

/** The application's own code. */
interface Orders {
    void closeIfUnpaid(String order);
}
