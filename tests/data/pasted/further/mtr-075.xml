<MTR SRC=node1 DST=10.0.2.2 TOS=0x0 PSIZE=64 BITPATTERN=0x00 TESTS=10>
    <HUB COUNT=1 HOST=???>
        <Loss%> 100.0%</Loss%>
        <Snt>    10</Snt>
    </HUB>
    <HUB COUNT=2 HOST=10.0.2.2>
        <Loss%>  0.0%</Loss%>
        <Snt>    10</Snt>
    </HUB>
</MTR>
