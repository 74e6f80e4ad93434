<EnclaveConfiguration>
  <StackMaxSize>0x10000</StackMaxSize>
  <HeapMaxSize>0x10000</HeapMaxSize>
  <TCSNum>8</TCSNum>
  <TCSPolicy>1</TCSPolicy>
  <DisableDebug>0</DisableDebug>
</EnclaveConfiguration>
