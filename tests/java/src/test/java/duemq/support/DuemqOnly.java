package duemq.support;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.junit.jupiter.api.Tag;

/** Keeps a scenario out of the comparison with RocketMQ. */
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.TYPE, ElementType.METHOD})
@Tag(DuemqOnly.TAG)
public @interface DuemqOnly {
    String TAG = "duemq-only";
}
